// One file for all, because the CDK's template validator takes seconds to start in each process.
import './construct.suite.ts';
import './stacks.suite.ts';
import './scale.suite.ts';
import './flat-template.suite.ts';
import './upgrade/upgrade.suite.ts';
import './sources.suite.ts';
import '../shop/stack.suite.ts';
