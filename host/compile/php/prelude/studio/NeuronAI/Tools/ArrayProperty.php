<?php

namespace NeuronAI\Tools;

use Tenon\Studio\Property;

class ArrayProperty extends Property
{
    public function __construct(
        string $name,
        ?string $description = null,
        bool $required = false,
        private readonly ?Property $items = null,
        ?int $minItems = null,
        ?int $maxItems = null,
        bool $nullable = false,
    ) {
        $schema = ['type' => 'array', 'items' => $items?->getJsonSchema() ?? ['type' => 'string']];
        parent::__construct($name, $required, $nullable, $schema + compact('description', 'minItems', 'maxItems'));
    }

    public function cast(mixed $value): mixed
    {
        return $this->items && $value ? array_map($this->items->cast(...), $value) : $value;
    }
}
