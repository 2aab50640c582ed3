<?php

namespace App\Neuron\Output;

use App\Values\Address;
use NeuronAI\StructuredOutput\SchemaProperty;
use NeuronAI\StructuredOutput\Validation\Rules\Length;

class Lead
{
    #[SchemaProperty(description: 'Who it is', required: true)]
    #[Length(min: 2)]
    public string $name;

    #[SchemaProperty(description: 'How many seats', required: false, min: 1)]
    public int $seats;

    public ?Tier $tier = null;

    public float $score = 0.5;

    public ?Address $home;

    #[SchemaProperty(anyOf: [Address::class])]
    public array $offices = [];

    /** @var Tier[] */
    public array $past = [];

    public static int $count = 0;
    private string $secret = '';
}
