<?php

namespace DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors;

/**
 * An executor as Studio's guide has it: `execute` gets the node's data, and returns `['handle' => …]`.
 * The method is not declared here, because the guide fixes no types for it.
 */
abstract class NodeExecutor
{
}
