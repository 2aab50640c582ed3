<?php

declare(strict_types=1);

namespace Tenon;

/** Throw this when the input is at fault, so that a model can correct its call. */
class InvalidInput extends Error
{
    public function __construct(string $message, ?\Throwable $previous = null)
    {
        parent::__construct($message, 'invalid_input', $previous);
    }
}
