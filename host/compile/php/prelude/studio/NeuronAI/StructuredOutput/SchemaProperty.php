<?php

namespace NeuronAI\StructuredOutput;

/** Describes a property of an output class. */
#[\Attribute(\Attribute::TARGET_PROPERTY | \Attribute::TARGET_PARAMETER)]
class SchemaProperty
{
    /** @param ?list<class-string> $anyOf The classes of an array's items. */
    public function __construct(
        public ?string $title = null,
        public ?string $description = null,
        public ?bool $required = null,
        public int|float|null $min = null,
        public int|float|null $max = null,
        public ?int $minLength = null,
        public ?int $maxLength = null,
        public ?array $anyOf = null,
    ) {
    }
}
