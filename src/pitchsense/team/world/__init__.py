"""The parts of the world model that team_fusion derives from the estimates."""
