import java.net.*;

/** What Java's build tools do with sockets. It prints the page at args[0]. */
public class Usual {
    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        for (InterfaceAddress own : NetworkInterface.getByInetAddress(loopback).getInterfaceAddresses()) {
            if (own.getAddress().equals(loopback) && own.getNetworkPrefixLength() != 8) throw new AssertionError(own);
        }
        try (ServerSocket server = new ServerSocket(0); Socket client = new Socket("::1", server.getLocalPort())) {
            server.accept().close();
        }
        try (DatagramSocket server = new DatagramSocket(); DatagramSocket client = new DatagramSocket()) {
            client.send(new DatagramPacket(new byte[1], 1, loopback, server.getLocalPort()));
            DatagramPacket packet = new DatagramPacket(new byte[1], 1);
            server.receive(packet);
            if (packet.getPort() != client.getLocalPort()) throw new AssertionError(packet.getPort());
        }
        new URI(args[0]).toURL().openStream().transferTo(System.out);
    }
}
