<?php

use Brick\Math\{BigDecimal, BigInteger, RoundingMode};

return [(string) BigInteger::of(2)->power(100), (string) BigDecimal::of('10')->dividedBy(3, 4, RoundingMode::HALF_UP)];
