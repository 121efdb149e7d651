"""Prints tests/fixtures/scipy.json: SciPy's answers for the tests that compare uses."""

import json

import numpy as np
from scipy import stats


def main() -> None:
    random = np.random.default_rng(1)
    examples = []
    for size_a, size_b in [(5, 5), (6, 9), (10, 10), (20, 20), (13, 60), (200, 150)]:
        for trim in (0.0, 0.2):
            a, b = random.standard_t(3, size_a).round(4), (0.8 + 2 * random.standard_t(3, size_b)).round(4)
            # Against a constant sample, Yuen's test is the trimmed one-sample test that paired rounds use.
            for other, first, second in ((b, b, a), (np.array([]), a, np.zeros(size_a))):
                result = stats.ttest_ind(first, second, equal_var=False, trim=trim)
                low, high = result.confidence_interval()
                expected = [(low + high) / 2, low, high, result.pvalue]
                examples.append({"a": a.tolist(), "b": other.tolist(), "trim": trim, "expected": expected})
    print("[\n" + ",\n".join(json.dumps(example) for example in examples) + "\n]")


if __name__ == "__main__":
    main()
