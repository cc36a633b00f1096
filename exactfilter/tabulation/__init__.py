"""Reference values over a grid of parameters: where they run, and how an interrupted run resumes."""
