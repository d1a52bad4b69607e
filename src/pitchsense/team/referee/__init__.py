"""The client of the RoboCup GameController."""
