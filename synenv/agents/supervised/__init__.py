"""The supervised rows of Table I. These methods see the labels."""
