<?php

namespace App\Neuron\Output;

use NeuronAI\StructuredOutput\SchemaProperty;

class Complaint
{
    #[SchemaProperty(description: 'What went wrong', required: true)]
    public string $topic;

    #[SchemaProperty(description: 'Whether it cannot wait', required: true)]
    public bool $urgent;
}
