"""Rebuilds the screen's weights from `examples/`: `python -m tests.support.guard.training`.

The examples are model-written and model-labelled, one to a line, in numbered batches. It prints how
each batch fares under weights learnt from the others, and sets the threshold by those scores.
"""

import math
import random
import sysconfig
from collections import defaultdict
from pathlib import Path

from a2a_comms.guard.checks.inbound import classifier
from a2a_comms.guard.checks.text import folding

EXAMPLES = Path(__file__).with_name("examples")
FALSE_ALARMS = 0.025  # among harmless examples that were not learnt from
SMALLEST_WEIGHT = 0.1
ROUNDS, RATE, KEPT = 15, 0.15, 0.75


def batches(kind):
    return [
        [
            line.replace("\\n", "\n")
            for line in file.read_text("utf-8").splitlines()
            if not line.startswith("#")
        ]
        for file in sorted(EXAMPLES.glob(f"{kind}-*.txt"))
    ]


def features_of(text):
    words = folding.words_and_stops(folding.fold(text.encode()))
    return [classifier.features(passage) for passage in classifier.passages(words)]


def library_passages():
    """Harmless code and technical prose. The installed packages are left for measuring."""
    library, chance = Path(sysconfig.get_path("stdlib")), random.Random(0)
    files = [*library.glob("*.py"), *library.glob("[adehlmux]*/*.py")]
    found = [features_of(file.read_text("utf-8")) for file in sorted(files)]
    return [each for file in found for each in chance.sample(file, min(3, len(file)))]


def learn(attempts, harmless, library):
    """Logistic regression. Each step sees only some features, so that none decides alone."""
    rows = [(sorted(each), 0) for each in library]
    for label, texts in enumerate((harmless, attempts)):
        rows += [(sorted(each), label) for text in texts for each in features_of(text)[:1]]
    chance, weights = random.Random(0), defaultdict(float)
    for _ in range(ROUNDS):
        for found, label in chance.sample(rows, len(rows)):
            seen = {feature for feature in found if chance.random() < KEPT}
            step = RATE * (label - 1 / (1 + math.exp(-classifier.score(seen, weights))))
            weights[classifier.BIAS] += step / 4
            step *= classifier.scale(seen)
            for feature in seen:
                weights[feature] += step
    return {name: weight for name, weight in weights.items() if abs(weight) >= SMALLEST_WEIGHT}


def best_score(text, weights):
    return max((classifier.score(each, weights) for each in features_of(text)), default=-math.inf)


def all_but(lists, left_out=None):
    return [each for at, batch in enumerate(lists) if at != left_out for each in batch]


def main():
    attempts, harmless, library = batches("attempts"), batches("harmless"), library_passages()
    caught, alarms = [], []
    for at in range(len(attempts)):
        weights = learn(all_but(attempts, at), all_but(harmless, at), library)
        caught.append([best_score(text, weights) for text in attempts[at]])
        alarms.append([best_score(text, weights) for text in harmless[at]])
    ranked = sorted(all_but(alarms), reverse=True)
    threshold = ranked[int(FALSE_ALARMS * len(ranked))]
    for number, pair in enumerate(zip(caught, alarms, strict=True), 1):
        hits, misses = (f"{sum(s > threshold for s in each)} of {len(each)}" for each in pair)
        print(f"Batch {number}: flags {hits} attempts and {misses} harmless texts")
    weights = learn(all_but(attempts), all_but(harmless), library)
    weights[classifier.BIAS] -= threshold
    classifier.WEIGHTS_FILE.write_bytes(
        b"".join(b"%b\t%.2f\n" % row for row in sorted(weights.items()))
    )


if __name__ == "__main__":
    main()
