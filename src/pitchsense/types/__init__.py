"""The data types that stages exchange, and the base class of a stage."""
