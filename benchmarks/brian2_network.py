"""The arm's network alone in Brian2's C++ standalone mode. Prints its steps a second.

It has less to do than synenv: no arm, fixed sensor rates, and at most one spike a cell a step.
Usage: python brian2_network.py NEURONS STEPS MEAN_COUNT
"""

import math
import sys
import tempfile

import brian2 as b

neurons, steps, mean_count = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
with tempfile.TemporaryDirectory() as folder:
    b.set_device("cpp_standalone", directory=folder)
    b.defaultclock.dt = 10 * b.ms
    bias = math.log(mean_count / (1 - mean_count))
    cells = b.NeuronGroup(
        neurons,
        "dfast/dt = -fast / (20*ms) : 1\ndslow/dt = -slow / (250*ms) : 1",
        threshold=f"rand() < 1 / (1 + exp(-(fast + slow + {bias})))",
        method="exact",
    )
    sensors = b.PoissonGroup(40, 18 * b.Hz)  # the mean over our sensors
    network = b.Network(cells, sensors)
    for source in (sensors, cells):
        synapses = b.Synapses(source, cells, "w : 1\nv : 1", on_pre="fast += w\nslow += v")
        synapses.connect()
        synapses.w, synapses.v = "0.02 * randn()", "0.002 * randn()"
        network.add(synapses)
    network.run(steps * b.defaultclock.dt)
    print(steps / b.device._last_run_time)  # the main loop alone
