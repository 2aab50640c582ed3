<?php

namespace NeuronAI\Tools;

class ToolProperty extends \Tenon\Studio\Property
{
    public function __construct(
        string $name,
        PropertyType $type,
        ?string $description = null,
        bool $required = false,
        array $enum = [],
        bool $nullable = false,
    ) {
        $schema = ['type' => $type->value, 'description' => $description, 'enum' => array_values($enum) ?: null];
        parent::__construct($name, $required, $nullable, $schema);
    }
}
