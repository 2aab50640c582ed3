<?php

namespace App\Neuron\Tools;

use App\Models\Order;
use NeuronAI\Tools\PropertyType;
use NeuronAI\Tools\Tool;
use NeuronAI\Tools\ToolProperty;

class FindOrderTool extends Tool
{
    public function __construct()
    {
        parent::__construct('find_order', 'Finds an order');
    }

    protected function properties(): array
    {
        return [new ToolProperty(name: 'number', type: PropertyType::INTEGER, description: 'The number', required: true)];
    }

    public function __invoke(int $number): string
    {
        return config('shop.name').Order::findOrFail($number)->status;
    }
}
