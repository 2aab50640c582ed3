<?php

declare(strict_types=1);

namespace Tenon;

/** An operation that Tenon refused or that failed. `$kind` is `denied`, `network`, `invalid_input` and so on. */
class Error extends \RuntimeException
{
    public function __construct(
        string $message,
        public readonly string $kind = 'guest_error',
        ?\Throwable $previous = null,
    ) {
        parent::__construct($message, 0, $previous);
    }
}
