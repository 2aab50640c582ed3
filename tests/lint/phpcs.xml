<?xml version="1.0"?>
<ruleset name="Tenon">
    <file>../../sdk/php</file>
    <file>../../host/compile/php</file>
    <file>../../host/compile/templates/php</file>
    <file>../conformance/php</file>
    <arg name="extensions" value="php"/>
    <arg value="s"/>

    <rule ref="PSR12"/>
    <!-- A plugin declares functions and returns itself, and the prelude's scripts install what they declare. -->
    <rule ref="PSR1.Files.SideEffects">
        <exclude-pattern>/(?-i)[a-z_]+\.php$</exclude-pattern>
    </rule>
    <!-- PHP fixes the names of a stream wrapper's methods. -->
    <rule ref="PSR1.Methods.CamelCapsMethodName">
        <exclude-pattern>*Stream.php</exclude-pattern>
    </rule>
</ruleset>
