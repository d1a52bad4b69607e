# The Humanoid Soccer League's M field with the Large division's goals, which may be up to 3.1 m wide.
format_version: 1
field:
  measured_to: outer_edges
  length: 14
  width: 9
  line_width: 0.05
  circle_diameter: 3
  penalty_area: [3, 6]
  goal_area: [1, 4]
  penalty_mark: 2.0
  corner_arc: 0.5
  goal_inner_width: 2.6
