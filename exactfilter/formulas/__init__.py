"""What takes a closed form and does something with it: digits, functions, code and checks."""
