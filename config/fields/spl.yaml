# The Standard Platform League's field of 2020 to 2025.
format_version: 1
field:
  measured_to: line_centres
  length: 9
  width: 6
  line_width: 0.05
  circle_diameter: 1.5
  penalty_area: [1.65, 4]
  goal_area: [0.6, 2.2]
  penalty_mark: 1.3
  goal_inner_width: 1.5
