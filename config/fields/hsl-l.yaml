# The Humanoid Soccer League's L field, by the draft of January 2026. Its goals may be up to 3.1 m wide.
format_version: 1
field:
  measured_to: outer_edges
  length: 22
  width: 14
  line_width: 0.12
  circle_diameter: 4
  penalty_area: [3.5, 7]
  goal_area: [1, 5]
  penalty_mark: 2.5
  corner_arc: 1.0
  goal_inner_width: 2.6
