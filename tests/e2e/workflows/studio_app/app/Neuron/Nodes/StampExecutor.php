<?php

namespace App\Neuron\Nodes;

use DigitalElvis\NeuronAIStudio\Runtime\GraphContext;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutorInterface;
use NeuronAI\Workflow\WorkflowState;

class StampExecutor implements NodeExecutorInterface
{
    public function execute(array $nodeConfig, WorkflowState $state, GraphContext $context): string
    {
        $state->set('stamp', strtoupper($nodeConfig['data']['text']));

        return 'default';
    }
}
