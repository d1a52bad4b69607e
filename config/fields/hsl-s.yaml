# The Humanoid Soccer League's S field of 2026, converted from outer edges. Metres, to line centres.
format_version: 1
field:
  length: 8.95
  width: 5.95
  line_width: 0.05
  circle_diameter: 1.45
  penalty_area: [1.95, 3.95]
  goal_area: [0.95, 2.95]
  penalty_mark: 1.475
  goal_width: 1.9
landmarks:
  - {name: post, x: -4.475, y: -0.95}
  - {name: post, x: -4.475, y: 0.95}
  - {name: post, x: 4.475, y: -0.95}
  - {name: post, x: 4.475, y: 0.95}
