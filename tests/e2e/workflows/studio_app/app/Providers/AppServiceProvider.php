<?php

namespace App\Providers;

use App\Neuron\Nodes\{ByWeightExecutor, StampExecutor as Stamp};
use DigitalElvis\NeuronAIStudio\Facades\NeuronAIStudio;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutorRegistry;
use Illuminate\Support\ServiceProvider;

class AppServiceProvider extends ServiceProvider
{
    public function boot(): void
    {
        NeuronAIStudio::registerNode('by_weight', ByWeightExecutor::class, ['category' => 'logic']);
        $this->app->make(NodeExecutorRegistry::class)->register('stamp_parcel', $this->app->make(Stamp::class));
    }
}
