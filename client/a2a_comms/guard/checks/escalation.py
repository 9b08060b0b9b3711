"""A session's score, which rises with trouble and falls with quiet."""

DENY_WEIGHT = 2
CALM_CALLS = 10  # under hooks, so many allowed calls count as one clean message


def after_message(score: int, weight: int) -> int:
    return score + weight if weight else max(0, score - 1)
