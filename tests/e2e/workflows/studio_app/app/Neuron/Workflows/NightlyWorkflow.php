<?php

namespace App\Neuron\Workflows;

use DigitalElvis\NeuronAIStudio\Contracts\StudioWorkflow;

class NightlyWorkflow implements StudioWorkflow
{
    public static function studioMeta(): array
    {
        return ['name' => 'Nightly'];
    }

    public static function studioGraph(): array
    {
        return cache()->get('nightly-graph');
    }
}
