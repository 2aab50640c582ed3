<?php

namespace App\Neuron\Tools;

use Illuminate\Support\Facades\Http;
use NeuronAI\Tools\PropertyType;
use NeuronAI\Tools\Tool;
use NeuronAI\Tools\ToolProperty;

class TrackParcelTool extends Tool
{
    public function __construct()
    {
        parent::__construct('track_parcel', 'Finds a parcel');
    }

    protected function properties(): array
    {
        return [new ToolProperty(name: 'code', type: PropertyType::STRING, description: 'The code', required: true)];
    }

    public function __invoke(string $code): string
    {
        return Http::withToken('made-up-key-1')->get("https://parcels.example.com/v1/{$code}")->body();
    }
}
