import copy
import pickle
import statistics
import unittest
from decimal import Decimal

import tenon
from tenon import _json

PI = "3.141592653589793238462643383279"


class LongDecimalTest(unittest.TestCase):
    def test_a_copy_keeps_its_digits(self) -> None:
        numbers = tenon.loads(f"[{PI}, 0.50]")
        for kept in (numbers, copy.deepcopy(numbers), pickle.loads(pickle.dumps(numbers))):
            self.assertEqual(_json.encode(kept), f"[{PI},0.5]")
        self.assertEqual(Decimal(str(numbers[0])), Decimal(PI))

    def test_it_computes_as_a_float(self) -> None:
        pi = tenon.loads(PI)
        results = [pi * 1, statistics.mean([pi, pi]), round(pi, 2), statistics.variance([pi, pi])]
        self.assertEqual(_json.encode(results), "[3.141592653589793,3.141592653589793,3.14,0.0]")
