"""Tries on a real project what the operator assumes about Dataflow. `make certify` runs it."""
