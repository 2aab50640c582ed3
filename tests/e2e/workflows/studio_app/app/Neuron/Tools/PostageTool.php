<?php

namespace App\Neuron\Tools;

use App\Shipping\Tariff;
use NeuronAI\Tools\PropertyType;
use NeuronAI\Tools\Tool;
use NeuronAI\Tools\ToolProperty;

class PostageTool extends Tool
{
    public function __construct()
    {
        parent::__construct('postage', 'Prices a parcel');
    }

    protected function properties(): array
    {
        return [new ToolProperty(name: 'kilos', type: PropertyType::NUMBER, description: 'The kilos', required: true)];
    }

    public function __invoke(float $kilos): string
    {
        return euros(Tariff::price($kilos));
    }
}
