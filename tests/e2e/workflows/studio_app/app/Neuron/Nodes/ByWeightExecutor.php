<?php

namespace App\Neuron\Nodes;

use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutor;

class ByWeightExecutor extends NodeExecutor
{
    public function execute(array $nodeData, $state, $context): array
    {
        if ($state->get('kilos') > 100) {
            return ['handle' => 'freight'];
        }

        return ['handle' => $state->get('kilos') > $nodeData['limit'] ? 'heavy' : 'light'];
    }
}
