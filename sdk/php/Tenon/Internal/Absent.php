<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** The type of `Kv::ABSENT`. */
enum Absent
{
    case Value;
}
