<?php

use App\Neuron\Hooks\Greeting;

$exportPath = env('NEURONAI_STUDIO_EXPORT_PATH', app_path('Neuron'));

return [
    'export_path' => $exportPath,
    'structured_output_scan_paths' => is_dir($exportPath.'/Output') ? [$exportPath.'/Output'] : [],
    'webhook_timeout' => (int) env('NEURONAI_STUDIO_WEBHOOK_TIMEOUT', 15),
    'invoke_hooks' => [Greeting::class],
    'node_types' => [
        'by_weight' => ['label' => 'By weight', 'icon' => 'scale'],
    ],
    'mcp_servers' => [
        'filesystem' => ['transport' => 'stdio', 'command' => 'npx', 'args' => ['-y', 'server', storage_path('app')]],
        'tracker' => ['transport' => 'http', 'url' => env('TRACKER_URL'), 'token_env' => 'TRACKER_TOKEN'],
    ],
];
