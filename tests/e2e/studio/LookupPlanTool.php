<?php

namespace App\Neuron\Tools;

use DigitalElvis\NeuronAIStudio\Runtime\Tools\InteractsWithToolContext;
use DigitalElvis\NeuronAIStudio\Runtime\Tools\ToolContextAware;
use NeuronAI\Tools\PropertyType;
use NeuronAI\Tools\Tool;
use NeuronAI\Tools\ToolProperty;

class LookupPlanTool extends Tool implements ToolContextAware
{
    use InteractsWithToolContext;

    public function __construct()
    {
        parent::__construct('lookup_plan', 'Prices a plan');
    }

    protected function properties(): array
    {
        return [
            new ToolProperty(name: 'seats', type: PropertyType::INTEGER, description: 'How many', required: true),
            ToolProperty::make(name: 'rate', type: PropertyType::NUMBER, description: 'Each', required: false),
            new ToolProperty(name: 'yearly', type: PropertyType::BOOLEAN, description: 'Or not', required: false),
        ];
    }

    public function __invoke(?bool $yearly, int $seats, float $rate = 2.5): string
    {
        $context = $this->toolContext();
        return json_encode([
            $rate / $seats,
            $yearly,
            $this->contextGet('account.id', 'nobody'),
            $context->has('account'),
            $context->isEmpty(),
        ]);
    }
}
