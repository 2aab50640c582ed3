<?php

namespace DigitalElvis\NeuronAIStudio\Runtime;

/** Executors name this type. It is empty, because a guest never sees the graph that it is in. */
class GraphContext
{
    public function __get(string $name): never
    {
        throw \Tenon\Laravel\Missing::property(self::class, $name);
    }
}
