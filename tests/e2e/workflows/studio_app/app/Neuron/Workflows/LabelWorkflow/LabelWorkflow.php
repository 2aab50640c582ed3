<?php

namespace App\Neuron\Workflows\LabelWorkflow;

use App\Neuron\Hooks\Greeting;
use App\Neuron\Workflows\LabelWorkflow\Nodes\StopNode;
use DigitalElvis\NeuronAIStudio\Attributes\StudioGraph;
use NeuronAI\Workflow\Workflow;

#[StudioGraph(
    name: 'Label',
    description: 'Writes a parcel\'s label',
    status: 'published',
    graph: [
        'version' => 1,
        'nodes' => [
            ['id' => 'start', 'type' => 'start', 'position' => ['x' => -20.5, 'y' => 0], 'data' => []],
            ['id' => 'greet', 'type' => 'invoke', 'data' => ['hook_class' => Greeting::class, 'output_key' => 'greeting']],
            ['id' => 'stamp', 'type' => 'stamp_parcel', 'data' => ['text' => self::STAMP]],
            ['id' => 'stop', 'type' => 'stop', 'data' => ['reply' => '{{greeting}}, ' . '{{stamp}}']],
        ],
        'edges' => [
            ['source' => 'start', 'target' => 'greet', 'sourceHandle' => 'default'],
            ['source' => 'greet', 'target' => 'stamp', 'sourceHandle' => 'default'],
            ['source' => 'stamp', 'target' => 'stop', 'sourceHandle' => 'default'],
        ],
    ],
)]
class LabelWorkflow extends Workflow
{
    public const STAMP = "fragile";

    protected function nodes(): array
    {
        return [new StopNode()];
    }
}
