"""A+ as agents/a-plus.md states it, in plain float64. It is given the policy's own noise."""

import numpy as np
from scipy.special import ndtr, softmax

from synenv.agents.plus.credit import NORMALS, RING


class Noise:
    """The ξ that the kernels will draw next: xoshiro128+, picking places in their ring."""

    def __init__(self, words):
        self.words = words.copy()

    def places(self):
        a, b, c, d = self.words
        draw = (((a + d) & 0xFFFFFF80) | 0x80).view(np.int32).astype(np.float32) / 2**31
        c, d = c ^ a, d ^ b
        self.words = a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21)
        return ((draw.astype(float) + 1) * RING / 2).astype(np.float32).astype(int)

    def xi(self, hidden, draws):
        """[draw, cell] for each layer."""
        blocks = [[self._sixteen(cells) for cells in hidden] for _ in range(0, draws, 16)]
        return [np.vstack(layer)[:draws] for layer in zip(*blocks, strict=True)]

    def _sixteen(self, cells):
        places = np.concatenate([self.places() for _ in range(0, cells, 16)])[:cells]
        return NORMALS[places + np.arange(16)[:, None]].astype(float)


def bump(x):
    return 2 / (1 + x * x)


class Net:
    def __init__(self, s, weights):
        self.s, self.w = s, [w.astype(float) for w in weights]
        self.traces, self.powers = ([np.zeros_like(w) for w in self.w] for _ in range(2))
        self.lengths = np.zeros(len(weights))

    def respond(self, u, xi=None):
        """q, and for each layer what it heard, its noise's spread and which cells were active."""
        s, pre, layers = self.s, u, []
        for depth, w in enumerate(self.w[:-1]):
            spread = s.sigma * np.linalg.norm(pre) if xi is None else self.layers[depth][1]
            x = pre @ w.T + (0 if xi is None else spread * xi[depth])
            if s.cell == "rectifier":
                x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
                h, active = np.maximum(x, 0) - 0.4, x > 0
            else:
                node = 3**0.5 * spread * (xi is None)
                h, active = (bump(x - node) + 4 * bump(x) + bump(x + node)) / 6 - 1.3, True
            layers.append((pre, spread, active))
            pre = np.concatenate([h / len(w) ** 0.5, np.full((*h.shape[:-1], 1), s.bias)], -1)
        if xi is None:
            self.layers, self.last = layers, pre
        if not layers:
            return self.w[-1] @ u
        return pre @ self.w[-1][:, : -len(u)].T + self.w[-1][:, -len(u) :] @ (s.direct * u)

    def eligibilities(self, u, novel, teaching, noise):
        s, q, xi = self.s, self.respond(u), noise.xi(self.s.hidden, self.s.draws)
        found = []
        for depth, (pre, spread, active) in enumerate(self.layers):
            broadcast = (self.respond(u, xi) - q) @ teaching
            credit = active * (broadcast @ xi[depth]) / (s.draws * spread)
            found.append(np.outer(credit, pre if depth else novel))
        self.v = np.r_[self.last, s.direct * novel] if found else novel
        return [*found, np.outer(teaching, self.v)]


class Reference:
    def __init__(self, policy):
        s, brain = policy.settings, policy.brain
        self.s, self.choices, self.step, self.under_way = s, policy.cells.choices, 0, False
        self.actor, self.critic = Net(s, brain.weights("actor")), Net(s, brain.weights("critic"))
        self.average = Net(s, brain.weights("actor"))
        self.components = brain.state["inputs.components"][0][:, :-1].astype(float)
        self.eigenvalues, self.narrowing = np.zeros(len(self.components)), 0
        self.seen, self.powers, self.rewards, self.losses, self.sums = [], [], [], [], []
        self.delayed, self.error_power, self.narrowing_trace = False, 0, 0

    def standardised(self, seen, note=False):
        self.seen += [np.array(seen, float)] * note
        mean, spread = np.mean(self.seen, 0), np.std(self.seen, 0)
        z = np.clip((seen - mean) / np.where(spread > 0, spread, np.inf), -self.s.clip, self.s.clip)
        self.powers += [z @ z] * note
        return np.r_[z / np.sqrt(np.mean(self.powers) + 0.1), self.s.bias]

    def act(self, seen, zeta):
        """The choice of each part, or a Box's values from -1 to 1."""
        s, self.u, self.zeta = self.s, self.standardised(seen, note=True), zeta.astype(float)
        self.q = self.actor.respond(self.u)
        if not len(self.choices):
            noise = s.output_noise * np.exp(self.narrowing) / np.sqrt(1 + self.step / s.noise_steps)
            return np.tanh(self.q + noise * zeta)
        parts = [softmax(q / s.output_noise) for q in np.split(self.q, self.choices.cumsum()[:-1])]
        mixed = [(1 - s.explore) * p + s.explore / len(p) for p in parts]
        chosen = [np.searchsorted(p.cumsum(), ndtr(z)) for p, z in zip(mixed, zeta, strict=False)]
        self.chosen = np.concatenate(
            [np.eye(n)[k] for n, k in zip(self.choices, chosen, strict=True)]
        )
        self.chances = np.concatenate(parts)
        return chosen

    def novelty(self):
        rest, novel, usual = self.u[:-1].copy(), self.u.copy(), 2 / len(self.u)
        for k, p in enumerate(self.components):
            y = p @ rest
            self.eigenvalues[k] += (y * y - self.eigenvalues[k]) / (self.step + 1)
            variance = max(self.eigenvalues[k], usual)
            rest -= y * p
            novel[:-1] -= (1 - usual / variance) * y * p
            p += y * rest / (variance * (self.step + 20) + y * y)
        return novel

    def learn(self, reward, seen, terminated, truncated, noise):
        self.delayed |= not terminated or len(self.choices) != 1
        self.rewards.append(reward)
        if self.delayed:
            self.reinforce(self.novelty(), seen, 0 if terminated else self.s.gamma, noise)
        else:
            self.predict_reward(self.novelty(), noise)
        self.step, self.under_way = self.step + 1, not (terminated or truncated)
        if self.step % 32 == 0:
            for kept, w in zip(self.average.w, self.actor.w, strict=True):
                kept += min(1, 6 * 32 / self.step) * (w - kept)

    def predict_reward(self, novel, noise):
        s, net, low, high = self.s, self.actor, min(self.rewards), max(self.rewards)
        target = np.interp(self.rewards[-1], [low, high], [-1, 1]) if low < high else 0
        error, pace = target - np.tanh(self.q @ self.chosen), (1 + self.step / s.eta_steps) ** -0.5
        for depth, e in enumerate(net.eligibilities(self.u, novel, self.chosen, noise)):
            hidden, w = depth < len(s.hidden), net.w[depth]
            eta = pace * (s.hidden_eta if hidden else s.output_eta)
            net.lengths[depth] += max(1 / (self.step + 1), 0.01) * (
                (e**2).sum() - net.lengths[depth]
            )
            w += eta * error * e / (net.lengths[depth] + s.least_length * hidden)
            if self.step % 32 == 31:
                shrink = np.full(w.shape[1], 32 * eta * s.decay * (0.004 if hidden else 1))
                if not hidden:
                    shrink[[len(net.last) - 1, -1]] = 0
                w *= 1 - shrink

    def reinforce(self, novel, seen, gamma, noise):
        s, step = self.s, self.step
        self.losses.append(1 - gamma)
        share = (1 - gamma) / np.mean(self.losses)
        centred = self.rewards[-1] - share * np.mean(self.rewards)
        self.sums.append(centred + (s.gamma * self.sums[-1] if self.under_way else 0))
        error = centred / (np.std(self.sums) or np.inf) - s.optimism * (1 - s.gamma) * share
        after, now = (self.critic.respond(u)[0] for u in (self.standardised(seen), self.u))
        error += gamma * after - now
        self.error_power += (error**2 - self.error_power) / (step + 1)
        usual, pace, pull = self.error_power**0.5 + 1e-12, 1 / (1 + step / s.actor_steps), 0
        # So early, the recent errors are the lifelong ones, and the actor does not yet slow down.
        if len(self.choices):
            teaching = self.chosen - self.chances
            error -= s.actor_decay * usual * teaching @ self.q / s.output_noise
        else:
            teaching, pull = self.zeta, s.actor_decay * usual * (1 - np.mean(self.losses))
            self.narrowing_trace *= s.gamma * s.lam * self.under_way
            self.narrowing_trace += self.zeta**2 - 1
            kept = (s.noise_memory * (1 - s.gamma) / np.mean(self.losses)) ** 2 * self.under_way
            slope = error / usual * self.narrowing_trace + 0.3 * (1 + kept) / (1 - kept)
            self.narrowing = np.minimum(self.narrowing + 2e-4 * slope, 0)
        for net, t, eta, lam in (
            (self.critic, np.ones(1), s.critic_eta * pace**0.5, s.critic_lam),
            (self.actor, teaching, s.actor_eta * pace, s.lam),
        ):
            for depth, e in enumerate(net.eligibilities(self.u, novel, t, noise)):
                hidden = depth < len(s.hidden)
                net.traces[depth] = s.gamma * lam * self.under_way * net.traces[depth] + e
                d = error * net.traces[depth]
                if net is self.actor and not hidden:
                    d -= pull * np.outer(self.q, net.v)
                net.powers[depth] += (d * d + 1e-15 - net.powers[depth]) / (step + 1)
                share = min(12 / e.shape[1], 0.6) if hidden else 1
                net.w[depth] += eta * share * d / np.sqrt(net.powers[depth])
