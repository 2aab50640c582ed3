<?php

namespace App\Neuron\Hooks;

use NeuronAI\Workflow\WorkflowState;

class Greeting
{
    public function __invoke(WorkflowState $state): string
    {
        return 'Dear '.$state->get('name', 'customer');
    }
}
