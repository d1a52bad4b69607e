# The Middle Size League's 22 x 14 m field, from a team's code and not the rule book. The goal is unconfirmed.
format_version: 1
field:
  measured_to: outer_edges
  length: 22
  width: 14
  line_width: 0.125
  circle_diameter: 4
  penalty_area: [2.25, 6.9]
  goal_area: [0.75, 3.9]
  penalty_mark: 3.6
  corner_arc: 0.75
  goal_inner_width: 2.4
  post_width: 0.125
