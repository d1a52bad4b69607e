# The cost of each type of error: copy this file and pass it as --cost FILE. These are the defaults; docs/scoring.md explains them.
format_version: 1
self: {hallucinated: 0.5, overlooked: 1.0, accuracy_per_m: 1.0}
ball: {hallucinated: 0.5, overlooked: 1.5, accuracy_per_m: 1.0}
opponent: {hallucinated: 0.5, overlooked: 1.0, accuracy_per_m: 1.0}
near_ball: {factor: 3.0, halved_at_m: 1.5}
region: {least_m: 0.3, most_m: 1.0}
