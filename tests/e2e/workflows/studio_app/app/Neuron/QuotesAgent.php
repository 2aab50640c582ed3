<?php

namespace App\Neuron;

use NeuronAI\Agent\Agent;
use NeuronAI\Providers\AIProviderInterface;
use NeuronAI\Providers\Anthropic\Anthropic;

class QuotesAgent extends Agent
{
    protected function provider(): AIProviderInterface
    {
        return new Anthropic((string) app(\DigitalElvis\NeuronAIStudio\Runtime\ConfigValueResolver::class)->resolve('var:QUOTES_KEY'), 'claude-sonnet-4-20250514');
    }

    protected function instructions(): string
    {
        return 'Quote the customer\'s postage.';
    }

    protected function tools(): array
    {
        return [
            \NeuronAI\Tools\Toolkits\Calculator\CalculatorToolkit::make(),
            \App\Neuron\Tools\PostageTool::make(),
            // tool:db binding — export PHP class from studio tool first
        ];
    }
}
