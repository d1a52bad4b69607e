# The Humanoid Soccer League's S field with the Middle division's goals, which may be up to 2.6 m wide.
format_version: 1
field:
  measured_to: outer_edges
  length: 9
  width: 6
  line_width: 0.05
  circle_diameter: 1.5
  penalty_area: [2, 4]
  goal_area: [1, 3]
  penalty_mark: 1.5
  goal_inner_width: 2.4
