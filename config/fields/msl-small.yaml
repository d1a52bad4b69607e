# The Middle Size League's 18 x 12 m field. Every size is unconfirmed: check yours, and add its
# penalty_mark and corner_arc.
format_version: 1
field:
  measured_to: outer_edges
  length: 18
  width: 12
  line_width: 0.12
  circle_diameter: 4
  penalty_area: [2.25, 6.5]
  goal_area: [0.75, 3.5]
  goal_inner_width: 2.0
  post_width: 0.12
