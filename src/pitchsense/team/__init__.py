"""Communication with teammates and the referee, and fusion of the teammates' reports."""
