<?php

namespace DigitalElvis\NeuronAIStudio\Runtime\Tools;

interface ToolContextAware
{
}
