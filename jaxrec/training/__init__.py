"""The one route by which every model is fitted, and the gradient loop."""
