def verify() -> int:
    return 0
def compare() -> int:
    return 0
