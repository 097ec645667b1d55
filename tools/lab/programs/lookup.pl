# A server on a Unix socket, and its client, for recipes/errands.sh.
# usage: lookup.pl serve SECONDS_FOR_EACH | lookup.pl ask COUNT SECONDS_BETWEEN
use strict;
use IO::Socket::UNIX;

my ($role, @numbers) = @ARGV;
$0 = "lookup-$role";
if ($role eq 'serve') {
	unlink 'lookup.sock';
	my $listener = IO::Socket::UNIX->new(Local => 'lookup.sock', Listen => 16) or die $!;
	while (my $client = $listener->accept) {
		my $key = <$client>;
		select undef, undef, undef, $numbers[0] if $numbers[0];
		print $client $key;
	}
}
for (1 .. $numbers[0]) {
	my $server = IO::Socket::UNIX->new(Peer => 'lookup.sock') or die $!;
	print $server "$_\n";
	my $value = <$server>;
	select undef, undef, undef, $numbers[1] if $numbers[1];
}
