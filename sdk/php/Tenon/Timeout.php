<?php

declare(strict_types=1);

namespace Tenon;

/** A wait took longer than its `timeout`. The operation itself goes on. */
final class Timeout extends \RuntimeException
{
}
