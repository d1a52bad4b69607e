format_version: 1
field:
  length: 8.95
  width: 5.95
  lines: true
  line_width: 0.05
  circle_diameter: 1.45
  penalty_area:
  - 1.95
  - 3.95
  goal_area:
  - 0.95
  - 2.95
  penalty_mark: 1.475
  corner_arc: 0.0
  goal_width: 1.9
landmarks:
- name: post
  x: -4.475
  y: -0.95
- name: post
  x: -4.475
  y: 0.95
- name: post
  x: 4.475
  y: -0.95
- name: post
  x: 4.475
  y: 0.95
platform: sim
camera:
  height: 0.0
  fov_deg: 360.0
  max_range: 6.0
robots:
  radius: 0.2
  max_speed: 0.6
  max_opponents: 3
