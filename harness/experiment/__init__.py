"""From a request to the point where models can be trained."""
