# An example of a pitch of your own: copy it, measure yours in metres, and set game.field to the copy's path.
# Leave out what your pitch does not have.
format_version: 1
field:
  measured_to: outer_edges  # Or line_centres.
  length: 6.0
  width: 4.0
  line_width: 0.05
  circle_diameter: 1.2
  penalty_area: [0.9, 2.4]  # Depth, width.
  # goal_area: [0.4, 1.8]
  penalty_mark: 1.3  # From the goal line to the mark's centre.
  # corner_arc: 0.3  # From the corner.
  goal_inner_width: 1.4
  post_width: 0.08
  # For a half field or odd markings, list every straight line's centre instead: x1, y1, x2, y2.
  # segments:
  #   - [-2.975, -1.975, 2.975, -1.975]
  #   - [0.0, -1.975, 0.0, 1.975]
# Goalposts stand on both goal lines, unless you list them. From the centre mark; your team defends -x.
# landmarks:
#   - {name: post, x: 2.975, y: -0.74}
#   - {name: post, x: 2.975, y: 0.74}
