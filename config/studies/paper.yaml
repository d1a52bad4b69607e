# The designs that Schmitt, Hanek and Beetz compare in Developing Comprehensive State Estimators for Robot Soccer.
# The first variant is the baseline for the others.
format_version: 2
variants:
  cooperating: {}
  alone: {parameters: {team.link: none}, each_robot: true}
  quarter rate: {every_nth_frame: 4}
  kalman only: {parameters: {localization.mode: kalman}}
  filtered: {learn_filter: true}
