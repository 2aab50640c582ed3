<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** The files that a body imports. PHP's file functions can read them, and cannot change them. */
final class Sources
{
    /** @var array<string, string> Contents by absolute path, under `/project/`. */
    public static array $files = [];
}
