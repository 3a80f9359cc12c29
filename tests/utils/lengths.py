"""Pairs of lengths, and lengths with scale factors, for comparisons with other libraries."""

import random

_rng = random.Random(0)
PAIRS = [(n, m) for n in range(1, 65) for m in range(1, 65)]
PAIRS += [(_rng.randint(1, 8192), _rng.randint(1, 8192)) for _ in range(200)]
PAIRS += [(512, 224), (640, 480), (5321, 7478), (6969, 5218), (3, 8191)]
SCALES = [
    (n, s) for n in (4, 10, 16, 25, 100) for s in (0.29, 0.5, 0.7, 1.00001, 1.04, 1.2, 2, 2.3, 2.5)
]
SCALES += [
    (_rng.randint(10, 2000), round(_rng.uniform(0.1, 4), _rng.randint(1, 6))) for _ in range(400)
]
