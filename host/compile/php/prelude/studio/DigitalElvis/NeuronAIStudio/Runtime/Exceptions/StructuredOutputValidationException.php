<?php

namespace DigitalElvis\NeuronAIStudio\Runtime\Exceptions;

/** A model gave no answer that fits the output class. */
class StructuredOutputValidationException extends \RuntimeException
{
    public function __construct(
        string $message,
        public readonly array $validationErrors = [],
        ?\Throwable $previous = null,
    ) {
        parent::__construct($message, 0, $previous);
    }
}
